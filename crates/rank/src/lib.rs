//! Ranks the rows of a mask by vector or by BM25, knowing nothing of access
