"""Reading and writing data formats. Nothing here imports Django."""
