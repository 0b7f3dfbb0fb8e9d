//! Renders an [`Error`] as JSON. The dashboard then turns it into a page.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use portbot_model::api::ErrorBody;

use crate::base::{Error, ErrorKind};

tokio::task_local! {
    pub static REQUEST_ID: String;
}

/// The status, and the `code` in the body.
pub fn status_of(kind: ErrorKind) -> (StatusCode, &'static str) {
    match kind {
        ErrorKind::Invalid => (StatusCode::BAD_REQUEST, "invalid"),
        ErrorKind::Unauthorized => (StatusCode::UNAUTHORIZED, "unauthorized"),
        ErrorKind::Forbidden => (StatusCode::FORBIDDEN, "forbidden"),
        ErrorKind::NotFound => (StatusCode::NOT_FOUND, "not_found"),
        ErrorKind::MethodNotAllowed => (StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed"),
        ErrorKind::Conflict => (StatusCode::CONFLICT, "conflict"),
        ErrorKind::LeaseLost => (StatusCode::CONFLICT, "lease_lost"),
        ErrorKind::ProtocolMismatch => (StatusCode::CONFLICT, "protocol_mismatch"),
        ErrorKind::LogDeleted => (StatusCode::GONE, "log_deleted"),
        ErrorKind::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, "too_large"),
        ErrorKind::TooManyRequests => (StatusCode::TOO_MANY_REQUESTS, "too_many_requests"),
        ErrorKind::Unavailable => (StatusCode::SERVICE_UNAVAILABLE, "unavailable"),
        ErrorKind::Internal => (StatusCode::INTERNAL_SERVER_ERROR, "internal"),
    }
}

/// Logs the cause, if there is one, and returns the message for the caller.
pub fn report(error: &Error) -> String {
    if let Some(cause) = &error.cause {
        tracing::error!("{cause}");
    }
    match REQUEST_ID.try_with(String::clone) {
        Ok(id) if error.kind == ErrorKind::Internal => format!("{} under the request id {id}", error.message),
        _ => error.message.clone(),
    }
}

impl IntoResponse for Error {
    fn into_response(mut self) -> Response {
        self.message = report(&self);
        let (status, code) = status_of(self.kind);
        let body = ErrorBody { code: code.to_owned(), message: self.message.clone() };
        let mut response = (status, Json(body)).into_response();
        if self.kind == ErrorKind::Unauthorized {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        if self.kind == ErrorKind::TooManyRequests {
            response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
        }
        response.extensions_mut().insert(self);
        response
    }
}
