"""Full-text search with Lucene's classic syntax."""

from .parser import parse_text, weigh_text
from .search import TextQuery, searcher
from .words import Words, split_words

__all__ = ["TextQuery", "Words", "parse_text", "searcher", "split_words", "weigh_text"]
