"""Has a model read runs, stores what it finds, and groups that into causes."""
