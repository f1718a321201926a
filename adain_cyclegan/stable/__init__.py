"""The stable recipe, which is ours: it wraps the paper's networks in filters, and adds a loss to Eq. 7."""
