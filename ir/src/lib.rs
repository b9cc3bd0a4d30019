//! Index, parser, printer and verifier for LLVM text IR.
