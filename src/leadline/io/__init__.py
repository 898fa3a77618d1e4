"""Files as people and loggers save them, read into logs; and files written safely."""
