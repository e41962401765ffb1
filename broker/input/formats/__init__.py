"""The input formats, one to a file. `options.FORMATS` lists them."""
