"""HTTP: publishing, event streams, the API, metrics and the console. `listener` puts them together."""
