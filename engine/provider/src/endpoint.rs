//! Where calls go, and with which key.

use std::time::Duration;

use fanout_core::Settings;
use reqwest::Url;
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};

use crate::{Api, ApiKey, OutputLimitField, Secrets, wire};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Shorter than the five seconds after which many servers drop an idle connection.
const POOL_IDLE_TIMEOUT: Duration = Duration::from_secs(4);

/// A setting with which no call could succeed. None of these messages can hold a key.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    /// A format that does not exist.
    #[error("unknown api `{0}`: use anthropic, openai or openai-responses")]
    UnknownApi(String),
    /// An effort that does not exist.
    #[error("unknown effort `{0}`: use off, minimal, low, medium, high, xhigh or max")]
    UnknownEffort(String),
    /// A model whose name does not say where it is served.
    #[error(
        "cannot tell who serves the model `{0}`: write anthropic/{0} or openai/{0}, or give its server's --base-url"
    )]
    UnknownProvider(String),
    /// An empty model name.
    #[error("the model has no name")]
    NoModel,
    /// A base URL that cannot be used.
    #[error("the base URL must look like http://127.0.0.1:8080/v1, but {0}")]
    BadUrl(String),
    /// A provider's own server, and no key for it.
    #[error("{0} is not set")]
    MissingKey(&'static str),
    /// A key that cannot be sent.
    #[error("the API key holds a line break or another character that no key has")]
    BadKey,
    /// The HTTP client cannot start, as on a system without root certificates.
    #[error("cannot set up the HTTP client: {0}")]
    Http(String),
}

/// A server to call.
#[derive(Clone, Debug)]
pub struct Endpoint {
    /// The format it speaks.
    pub api: Api,
    /// Its address, with or without `/v1`.
    pub base_url: String,
    /// The key to send. Only a provider's own server needs one.
    pub key: Option<ApiKey>,
    /// Other keys to mask in replies, besides `key`.
    pub secrets: Secrets,
    /// How long a call may send no bytes. One that sends only keep-alives gets twice as long.
    pub stall_timeout: Duration,
    /// The name of the output limit, if the usual one for this server and model is wrong.
    pub output_limit_field: Option<OutputLimitField>,
}

impl Endpoint {
    /// A server with no key and the default timeout.
    pub fn new(api: Api, base_url: impl Into<String>) -> Self {
        Self {
            api,
            base_url: base_url.into(),
            key: None,
            secrets: Secrets::default(),
            stall_timeout: Settings::default().stall_timeout.into(),
            output_limit_field: None,
        }
    }

    /// The URL of a call. People give the host alone, the `/v1` root or the whole path.
    pub(crate) fn url(&self) -> Result<Url, SetupError> {
        let bad = |cause: &str| SetupError::BadUrl(cause.to_owned());
        let (scheme, _) = self.base_url.trim().split_once(':').unwrap_or_default();
        if !matches!(&*scheme.to_lowercase(), "http" | "https") {
            return Err(bad("it starts with neither http:// nor https://"));
        }
        let mut url = Url::parse(self.base_url.trim())
            .map_err(|error| bad(&format!("it has this fault: {error}")))?;
        let given = url.path().trim_end_matches('/');
        let whole = Api::ALL.into_iter().find_map(|api| given.strip_suffix(wire::path(api)));
        let lacks_version = whole.is_none()
            && (given.is_empty() || self.api == Api::Anthropic && !given.ends_with("/v1"));
        let version = if lacks_version { "/v1" } else { "" };
        url.set_path(&format!("{}{version}{}", whole.unwrap_or(given), wire::path(self.api)));
        Ok(url)
    }

    pub(crate) fn is_provider(&self, url: &Url) -> bool {
        Url::parse(self.api.default_base_url()).is_ok_and(|own| own.host() == url.host())
    }

    pub(crate) fn http_client(&self, url: &Url) -> Result<reqwest::Client, SetupError> {
        // An error only means that the program has already chosen its cryptography.
        #[allow(deprecated, reason = "the alternative, aws-lc, takes minutes to compile")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("fanout/", env!("CARGO_PKG_VERSION")))
            .default_headers(self.headers(url)?)
            // A redirect would carry the key to a host that the user did not name.
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_idle_timeout(POOL_IDLE_TIMEOUT);
        if is_loopback(url) {
            builder = builder.no_proxy();
        }
        if url.scheme() == "http" {
            // The system's certificates are slow to load, and a small container may have none.
            builder = builder.tls_certs_only([]);
        }
        builder.build().map_err(|error| SetupError::Http(root_cause(&error)))
    }

    fn headers(&self, url: &Url) -> Result<HeaderMap, SetupError> {
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        if self.api == Api::Anthropic {
            headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
        }
        let (name, value) = match self.key.as_ref().map(ApiKey::expose) {
            None if self.is_provider(url) => {
                return Err(SetupError::MissingKey(self.api.key_variable()));
            }
            None => return Ok(headers),
            Some(key) if !key.is_ascii() => return Err(SetupError::BadKey),
            Some(key) if self.api == Api::Anthropic => {
                (HeaderName::from_static("x-api-key"), key.to_owned())
            }
            Some(key) => (AUTHORIZATION, format!("Bearer {key}")),
        };
        let mut value = HeaderValue::try_from(value).map_err(|_| SetupError::BadKey)?;
        value.set_sensitive(true);
        headers.insert(name, value);
        Ok(headers)
    }
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: std::net::IpAddr| address.is_loopback())
}

/// The innermost message, such as "Connection refused". The outer ones repeat the URL.
pub(crate) fn root_cause(error: &reqwest::Error) -> String {
    let causes = std::iter::successors(std::error::Error::source(error), |cause| cause.source());
    match causes.last().map(ToString::to_string) {
        Some(cause) if cause.starts_with("invalid peer certificate") => {
            let fault = cause.split(['{', '(']).next().unwrap_or_default().trim_end();
            format!("{fault}; to trust a private authority, name its certificate in SSL_CERT_FILE")
        }
        Some(cause) if cause.contains("InvalidContentType") => {
            "it does not speak TLS; try http://".to_owned()
        }
        cause => cause.unwrap_or_else(|| "the connection failed".to_owned()),
    }
}
