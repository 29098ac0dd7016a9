//! Replaces spans in text, and restores them
