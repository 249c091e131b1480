"""The parts of `bench search`, in which Bailiwick and its peers answer the same requests by turns."""
