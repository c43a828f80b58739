//! What the bindings for other languages and other couplers share.
