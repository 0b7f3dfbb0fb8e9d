//! Builds and tests the commits that a Portbot server hands out.
