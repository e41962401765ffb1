"""One message's values as text, numbers, times and words, each worked out when it is first needed."""
