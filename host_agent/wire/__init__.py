"""MRC's packets, and the frames that carry them."""
