"""What only files from earlier releases hold."""
