"""The JSON that the API speaks. The OpenAPI description and the client's types both come from here."""
