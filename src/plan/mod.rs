//! Contracts, paths, expansion and the graph. Reads files, runs nothing.
