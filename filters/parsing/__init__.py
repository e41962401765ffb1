"""What the grammars of queries, of full-text searches and of regular expressions are all built from."""
