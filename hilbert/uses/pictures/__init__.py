"""The code behind `hilbert.plot`."""
