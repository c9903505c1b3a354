//! A deterministic model of a rate-limited LLM gateway.
