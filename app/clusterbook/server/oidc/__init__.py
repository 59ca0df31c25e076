"""Sign-in through OpenID Connect: its settings, the roles of groups, and the exchange with the provider."""
