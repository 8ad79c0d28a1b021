"""Learns `runs.p_failed` from the labels and reviews of the runs that are analysed."""
