"""The HTTP faces, the API and the pages. Thin: each parses, calls the store and renders."""
