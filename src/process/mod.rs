//! The one way to start a child: environment, sandbox, deadline, log, killing the tree.
