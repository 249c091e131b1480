//! The one retrying HTTP client
