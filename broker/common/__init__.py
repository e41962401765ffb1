"""Small parts that every other folder of the broker may use. They import nothing else of the broker."""
