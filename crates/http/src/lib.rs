//! The HTTP client, for model downloads and for `annotate`. Nothing else in hairyo opens a connection.

use std::{sync::Arc, time::Duration};

pub use ureq;
use ureq::{
    Agent,
    config::ConfigBuilder,
    tls::{RootCerts, TlsConfig},
    typestate::AgentScope,
};

/// A client that trusts the system's certificates, and leaves each status to its caller.
pub fn client() -> ConfigBuilder<AgentScope> {
    // The other provider is aws-lc, which takes minutes to build.
    #[allow(deprecated)]
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .root_certs(RootCerts::PlatformVerifier);
    Agent::config_builder()
        .tls_config(tls.build())
        .http_status_as_error(false)
        .timeout_connect(Some(Duration::from_secs(30)))
        .user_agent(concat!("hairyo/", env!("CARGO_PKG_VERSION")))
}
