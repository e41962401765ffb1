"""Authentication and authorisation: TLS, users and their grants."""
