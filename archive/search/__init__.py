"""Full-text search: the index, its tokens, queries, ranking and snippets."""
