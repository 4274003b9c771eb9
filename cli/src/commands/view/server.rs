//! Serves a report's page and its parts, one request to a connection, to whoever has the token.
//!
//! Other users of a machine can reach its loopback address, and so can any site in a browser. The
//! token is the first step of each path, so that the page's relative URLs carry it.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use constant_time_eq::constant_time_eq;
use hsatap_analysis::report::Report;

use crate::print::output::say;

/// Browsers send the cookies of every other server on the same address too.
const REQUEST_LEN_LIMIT: usize = 64 << 10;
const HEADER_LIMIT: usize = 100;
/// How long a connection may be silent.
const PATIENCE: Duration = Duration::from_secs(30);

struct Response {
    status: &'static str,
    content_type: &'static str,
    body: Vec<u8>,
}

impl Response {
    fn found(content_type: &'static str, body: Vec<u8>) -> Self {
        Self {
            status: "200 OK",
            content_type,
            body,
        }
    }

    fn refusal(status: &'static str, text: &str) -> Self {
        Self {
            status,
            content_type: "text/plain; charset=utf-8",
            body: format!("{text}\n").into(),
        }
    }

    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let head = format!(
            "HTTP/1.1 {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nConnection: close\r\n\
             Cache-Control: no-store\r\nReferrer-Policy: no-referrer\r\n\
             X-Content-Type-Options: nosniff\r\n\r\n",
            self.status,
            self.content_type,
            self.body.len()
        );
        out.write_all(head.as_bytes())?;
        out.write_all(&self.body)
    }
}

pub struct Site {
    report: Report,
    page: Vec<u8>,
    token: String,
}

impl Site {
    pub fn new(report: Report) -> Result<Self> {
        let mut secret = [0; size_of::<u128>()];
        getrandom::fill(&mut secret).context("cannot make a token")?;
        Ok(Self {
            page: report.served_page()?,
            report,
            token: format!("{:032x}", u128::from_ne_bytes(secret)),
        })
    }

    pub fn token(&self) -> &str {
        &self.token
    }

    /// Returns only if no more connections can be taken.
    pub fn serve(&self, listener: &TcpListener) -> Result<()> {
        thread::scope(|scope| {
            loop {
                let (connection, _peer) = listener.accept().context("cannot take a connection")?;
                // A browser opens connections ahead of need, and drops those that it has no use for.
                // So each has a thread, and its failure concerns nobody else.
                scope.spawn(move || self.answer(connection).ok());
            }
        })
    }

    fn answer(&self, mut connection: TcpStream) -> io::Result<()> {
        connection.set_read_timeout(Some(PATIENCE))?;
        connection.set_write_timeout(Some(PATIENCE))?;
        connection.set_nodelay(true)?;
        let response = match requested_path(&mut connection)? {
            Some(path) => self.respond(&path),
            None => Response::refusal("400 Bad Request", "This is no GET request of HTTP."),
        };
        response.write(&mut connection)
    }

    fn respond(&self, path: &str) -> Response {
        let (token, rest) = path.trim_start_matches('/').split_once('/').unzip();
        if !constant_time_eq(token.unwrap_or_default().as_bytes(), self.token.as_bytes()) {
            let advice = "Open the whole address that `hsatap view` printed.";
            return Response::refusal("403 Forbidden", advice);
        }
        let rest = rest.unwrap_or_default();
        if rest.is_empty() {
            return Response::found("text/html; charset=utf-8", self.page.clone());
        }

        let number = rest.strip_prefix("parts/");
        let number = number.and_then(|number| number.parse().ok());
        match number.map(|number| self.report.part(number)) {
            Some(Ok(Some(part))) => Response::found("application/octet-stream", part),
            Some(Err(error)) => {
                say(&error);
                Response::refusal("500 Internal Server Error", &error.to_string())
            }
            Some(Ok(None)) | None => Response::refusal("404 Not Found", "There is no such page."),
        }
    }
}

/// Reads the head of a request. The path is `None` unless it is a GET of a usual size.
fn requested_path(connection: &mut impl Read) -> io::Result<Option<String>> {
    let mut head = vec![0; REQUEST_LEN_LIMIT];
    let mut len = 0;
    loop {
        let more = connection.read(&mut head[len..])?;
        len += more;
        let mut headers = [httparse::EMPTY_HEADER; HEADER_LIMIT];
        let mut request = httparse::Request::new(&mut headers);
        match request.parse(&head[..len]) {
            Ok(httparse::Status::Partial) if more > 0 => {}
            Ok(httparse::Status::Complete(_)) if request.method == Some("GET") => {
                return Ok(request.path.map(String::from));
            }
            _ => return Ok(None),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_get_request_has_a_path() {
        let path_of = |text: &str| requested_path(&mut text.as_bytes()).unwrap();
        assert_eq!(path_of("GET /a/ HTTP/1.1\r\n\r\n").unwrap(), "/a/");
        assert_eq!(path_of("POST /a/ HTTP/1.1\r\n\r\n"), None);
        assert_eq!(path_of("GET /a/ HTTP/1.1\r\n"), None);

        let long_path = "a".repeat(REQUEST_LEN_LIMIT);
        assert_eq!(path_of(&format!("GET /{long_path} HTTP/1.1\r\n\r\n")), None);
    }
}
