"""Who may do what: roles and scopes, tokens, people and their sign-ins."""
