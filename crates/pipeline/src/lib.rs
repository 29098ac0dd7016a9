//! Takes documents and shards through the stages
