"""The command line, and the RPyC server with its worker. Importing it does not import torch."""
