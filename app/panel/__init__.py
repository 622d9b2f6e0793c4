"""The local web page that shows the pairing code and takes the answer to each offer."""
