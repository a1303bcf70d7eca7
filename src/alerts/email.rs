//! Plain-text mail through an SMTP server.

use std::net::SocketAddr;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use lettre::message::Mailbox;
use lettre::message::header::{ContentType, HeaderName, HeaderValue};
use lettre::transport::smtp::authentication::Credentials;
use lettre::transport::smtp::client::{Tls, TlsParameters};
use lettre::{AsyncSmtpTransport, AsyncTransport, Tokio1Executor};
use percent_encoding::percent_decode_str;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::guard::host_of;
use super::{Channel, Guard, Sent, TIMEOUT, network_failure, unavailable, within, wording};
use crate::store::{Alert, Attempt, Message};

/// Encoded, this is within the 64 KiB that every server must take.
const MAX_BODY_BYTES: usize = 40_000;
/// Giving up while the server stores a mail would send it twice.
const SESSION_TIMEOUT: Duration = Duration::from_mins(1);

pub struct Email {
    host: String,
    port: u16,
    security: Security,
    credentials: Option<Credentials>,
    from: Mailbox,
    to: Vec<Mailbox>,
}

#[derive(Clone, Copy, PartialEq)]
enum Security {
    FromTheStart,
    StartTls,
    /// STARTTLS, unless the host is an allowed one and does not offer it.
    WhereOffered,
    None,
}

impl Email {
    pub fn new(server: &SecretString, from: &Mailbox, to: &[Mailbox], guard: &Guard) -> Result<Self, String> {
        const FORM: &str = "the Secret does not hold smtp://[user:password@]host[:port][?tls=required|none] or smtps://...; \
            percent-encode any of / ? # @ in the password";
        let url = Url::parse(server.expose_secret().trim())
            .ok()
            .filter(|url| url.path().len() <= 1 && url.fragment().is_none());
        let url = url.ok_or(FORM)?;
        let (security, port) = match (url.scheme(), url.query()) {
            ("smtps", None) => (Security::FromTheStart, 465),
            ("smtp", None | Some("tls=opportunistic")) => (Security::WhereOffered, 587),
            ("smtp", Some("tls=required")) => (Security::StartTls, 587),
            ("smtp", Some("tls=none")) => (Security::None, 25),
            _ => return Err(FORM.into()),
        };
        let host = host_of(&url).ok_or(FORM)?.to_owned();
        guard.screen(&host, security != Security::None)?;
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let credentials = url.password().map(|password| Credentials::new(decode(url.username()), decode(password)));
        Ok(Self { host, port: url.port().unwrap_or(port), security, credentials, from: from.clone(), to: to.into() })
    }

    fn compose(&self, message: &Message) -> Result<lettre::Message, lettre::error::Error> {
        let body = wording::fit(message, MAX_BODY_BYTES, usize::MAX, |alerts, rest| {
            alerts.iter().map(paragraph).chain(rest).collect::<Vec<_>>().join("\n\n")
        });
        let automatic = HeaderValue::new(HeaderName::new_from_ascii_str("Auto-Submitted"), "auto-generated".into());
        let mail = lettre::Message::builder()
            .from(self.from.clone())
            .subject(wording::title(message))
            .message_id(Some(format!("<{}@{}>", message.id, self.from.email.domain())))
            .raw_header(automatic)
            .header(ContentType::TEXT_PLAIN);
        self.to.iter().fold(mail, |mail, recipient| mail.to(recipient.clone())).body(body)
    }

    async fn send_to(&self, address: SocketAddr, mail: &lettre::Message, guard: &Guard) -> Sent {
        let parameters = TlsParameters::new(self.host.clone()).map_err(|error| network_failure(&error))?;
        let tls = match self.security {
            Security::FromTheStart => Tls::Wrapper(parameters),
            Security::WhereOffered if guard.judge(&self.host, address.ip(), false).is_ok() => {
                Tls::Opportunistic(parameters)
            }
            Security::StartTls | Security::WhereOffered => Tls::Required(parameters),
            Security::None => Tls::None,
        };
        let server = AsyncSmtpTransport::<Tokio1Executor>::builder_dangerous(address.ip().to_string());
        // One recipient who has left must not keep the mail from the others.
        let server = server.port(address.port()).tls(tls).timeout(Some(TIMEOUT)).allow_partial_recipients(true);
        let server =
            self.credentials.clone().into_iter().fold(server, |server, credentials| server.credentials(credentials));
        let sent = server.build::<Tokio1Executor>().send(mail.clone()).await;
        sent.map(drop).map_err(|error| match error.status().map(u16::from) {
            Some(code @ (530 | 534 | 535 | 538)) => {
                unavailable(format!("the server refused the sign-in, with code {code}"))
            }
            Some(code @ (552 | 554)) => Attempt::Refused(format!("the server refused the mail, with code {code}")),
            Some(code) => unavailable(format!("the server answered with code {code}")),
            None if error.is_client() => unavailable("the server offers no STARTTLS, or no sign-in by PLAIN or LOGIN"),
            None => network_failure(&error),
        })
    }
}

impl Channel for Email {
    fn send<'a>(&'a self, message: &'a Message, guard: &'a Guard) -> BoxFuture<'a, Sent> {
        within(SESSION_TIMEOUT, async move {
            let mail = self
                .compose(message)
                .map_err(|cause| Attempt::Refused(format!("the mail cannot be written: {cause}")))?;
            let mut sent = Ok(());
            for address in guard.resolve(&self.host, self.port, self.security != Security::None).await? {
                match self.send_to(address, &mail, guard).await {
                    // A later address may only be of a family that has no route from here.
                    Err(failure @ Attempt::Unavailable(..)) => sent = sent.and(Err(failure)),
                    settled => return settled,
                }
            }
            sent
        })
        .boxed()
    }
}

fn paragraph(alert: &Alert) -> String {
    let links = wording::links(alert).into_iter().map(|(label, url)| format!("{label}: {url}"));
    let lines = wording::facts(alert).into_iter().chain(links).chain(wording::query(alert));
    lines.fold(wording::headline(alert), |text, line| format!("{text}\n  {line}"))
}
