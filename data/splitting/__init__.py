"""Groups, copies of one photograph, and the split."""
