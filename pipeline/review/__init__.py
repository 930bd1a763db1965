"""The page on which a person reviews generated images, and the decisions made there."""
