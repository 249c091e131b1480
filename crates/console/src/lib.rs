//! The web console. It has no privileges of its own: a page calls the service's methods with the credential of
//! whoever is signed in, and renders what they answer.
//!
//! A form posts to the address of the page that holds it. So a refusal can show that page again with what was typed,
//! and an ended session knows where to come back to.

mod browser;
mod fields;
mod html;
mod pages;
mod sign_in;
mod site;
mod visit;

use std::sync::Arc;

use bailiwick_model::{Code, Error, Result};
use bailiwick_service::{Service, Ticket};
use browser::{Browser, Cookie};
use fields::Fields;
use http::request::Parts;
use http::{Method, Response};
use site::Screen;
pub use site::{Route, routes};
use visit::{Page, Reply, Visit};

pub struct Console<'a> {
    pub service: &'a Arc<Service>,
    /// Empty everywhere but in the demo.
    pub personas: &'a [Persona],
}

/// Someone of the demo's sample company.
pub struct Persona {
    pub name: String,
    pub about: String,
    pub credential: String,
}

/// Makes each piece of a file once the last has been sent.
pub type Pieces = Box<dyn FnMut() -> Result<Option<String>> + Send>;

pub enum Body {
    Whole(Vec<u8>),
    File { media_type: &'static str, name: &'static str, next: Pieces },
}

impl Console<'_> {
    /// Blocks. `form` is the request's body, or why that could not be read.
    pub fn respond(&self, head: &Parts, form: Result<&[u8]>) -> Response<Body> {
        let form = form.and_then(Fields::bounded);
        let browser = Browser::new(head, form.as_deref().unwrap_or_default(), self.service.front());
        let answer = form.and_then(|_| browser.refuse_other_sites()).and_then(|()| self.route(&browser));
        answer.unwrap_or_else(|error| browser.show(Page::refusal(error), html::Frame::Bare))
    }

    fn route(&self, browser: &Browser) -> Result<Response<Body>> {
        if let Some(door) = site::door(browser.method(), browser.path()) {
            return (door.open)(self, browser);
        }
        let screen = site::screen(browser.path()).ok_or_else(|| Error::not_found("there is no such page"))?;
        match self.visit(screen, browser) {
            Err(error) if error.code == Code::Unauthenticated => Ok(self.ask_to_sign_in(browser, error)),
            answer => answer,
        }
    }

    fn visit(&self, screen: &'static Screen, browser: &Browser) -> Result<Response<Body>> {
        let ticket = Ticket::parse(&browser.cookie(Cookie::Session).unwrap_or_default())?;
        let signed_in = self.service.resume_session(&ticket, browser.request_id)?;
        let visit = Visit::new(self, browser, screen, (&ticket, signed_in));
        let frame = html::Frame::Around(&visit);
        match visit.answer().unwrap_or_else(|error| Page::refusal(error).into()) {
            Reply::Page(page) => match page.error.clone().filter(|error| error.code == Code::Unauthenticated)
            {
                Some(ended) => Err(ended),
                None => Ok(browser.show(page, frame)),
            },
            Reply::Go { to, note } => Ok(browser.go(&to, &[(Cookie::Note, &note)])),
            Reply::File(body) => Ok(browser::respond(http::StatusCode::OK, None, body)),
            Reply::Farewell(page) => {
                // Its credential is refused from now on, so a failure here leaves nothing open.
                _ = self.service.sign_out(&ticket, browser.request_id);
                Ok(browser.setting(browser.show(page, html::Frame::Bare), &[(Cookie::Session, "")]))
            }
        }
    }
}

impl Visit<'_> {
    fn answer(&self) -> Result<Reply> {
        // The service would refuse whatever the page asks. This also refuses a page that is only a form so far.
        if let Some(role) = self.screen.role.filter(|role| !self.holds(*role)) {
            let error =
                Error::forbidden(format!("this page needs the role {}, which you do not have", role.name()));
            self.service.note_refusal(&self.caller, &error);
            return Err(error);
        }
        if self.browser.method() == Method::GET {
            return (self.screen.show)(self);
        }
        self.act().or_else(|error| match (self.screen.show)(self) {
            Ok(Reply::Page(page)) => Ok(Page { error: Some(error), ..page }.into()),
            _ => Ok(Page::refusal(error).then(html::unsaved(self.form)).into()),
        })
    }

    fn act(&self) -> Result<Reply> {
        self.browser.check_form_token(self.ticket)?;
        let asked = self.screen.actions.iter().find(|(name, _)| *name == self.form.get("do"));
        asked.ok_or_else(|| Error::invalid("this page has no such form")).and_then(|(_, act)| act(self))
    }
}
