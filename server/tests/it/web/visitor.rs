//! A browser without a script: it fetches pages, parses them, follows their links and sends their forms.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use portbot_testkit::eventually;
use reqwest::header::{COOKIE, HeaderMap, LOCATION};
use reqwest::{Method, RequestBuilder, Url};

use super::html::Element;
use crate::harness::Harness;

pub struct Visitor {
    http: reqwest::Client,
    server: Url,
    token: Option<String>,
}

pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub source: String,
    html: Element,
}

/// A form that changes something, with the values that it would send untouched.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Form {
    pub action: String,
    pub fields: Vec<(String, String)>,
}

impl Visitor {
    pub fn new(harness: &Harness, token: Option<&str>) -> Self {
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).redirect(reqwest::redirect::Policy::none());
        Self {
            http: http.build().unwrap(),
            server: harness.server.url().parse().unwrap(),
            token: token.map(Into::into),
        }
    }

    pub fn admin(harness: &Harness) -> Self {
        Self::new(harness, Some(harness.server.token()))
    }

    pub fn request(&self, method: Method, address: &str) -> RequestBuilder {
        let request = self.http.request(method, self.server.join(address).unwrap());
        self.token.iter().fold(request, |request, token| request.header(COOKIE, format!("portbot_token={token}")))
    }

    /// Reloads for as long as a part is still loading.
    pub async fn get(&self, address: &str) -> Answer {
        let whole =
            async || Some(self.glance(address).await).filter(|page| page.text(".notice[data-waiting]").is_empty());
        eventually("the page is whole", whole).await
    }

    pub async fn glance(&self, address: &str) -> Answer {
        Answer::of(self.request(Method::GET, address)).await
    }

    pub async fn post(&self, address: &str, fields: &(impl serde::Serialize + ?Sized)) -> Answer {
        Answer::of(self.request(Method::POST, address).form(fields)).await
    }

    /// Sends the form that has the button, with more fields.
    pub async fn press(&self, page: &Answer, button: &str, more: &[(&str, &str)]) -> Answer {
        let form =
            page.select("form").find(|form| form.select("button").into_iter().any(|found| found.text() == button));
        let form = form.unwrap_or_else(|| panic!("no button `{button}` in: {}", page.text("main")));
        let Form { action, mut fields } = Form::of(form);
        let pressed = form.select("button[name]").into_iter().filter(|found| found.text() == button).map(field);
        fields.extend(pressed.chain(more.iter().map(|(name, value)| (name.to_string(), value.to_string()))));
        self.post(&action, &fields).await
    }

    /// Every page that links lead to from `starts`. Addresses that differ only in their query's values count as one.
    pub async fn crawl(&self, starts: &[&str]) -> BTreeMap<String, Answer> {
        let mut waiting: VecDeque<Url> = starts.iter().map(|start| self.server.join(start).unwrap()).collect();
        let (mut pages, mut seen) = (BTreeMap::new(), BTreeSet::new());
        while let Some(url) = waiting.pop_front() {
            let names: BTreeSet<String> = url.query_pairs().map(|(name, _)| name.into_owned()).collect();
            let is_page = url.origin() == self.server.origin() && !url.path().starts_with("/api/v1/");
            if is_page && seen.insert((url.path().to_owned(), names)) {
                let page = self.get(url.as_str()).await;
                let links = page.attributes("a", "href").into_iter().chain(page.location().map(Into::into));
                waiting.extend(links.map(|href| url.join(&href).unwrap()));
                pages.insert(url.as_str()[self.server.as_str().len() - 1..].to_owned(), page);
            }
        }
        pages
    }
}

impl Answer {
    pub async fn of(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let source = String::from_utf8(response.bytes().await.unwrap().into()).expect("a page is UTF-8");
        Self { status, headers, html: Element::parse(&source), source }
    }

    pub fn location(&self) -> Option<&str> {
        self.headers.get(LOCATION).map(|location| location.to_str().unwrap())
    }

    pub fn select(&self, selector: &str) -> impl Iterator<Item = &Element> {
        self.html.select(selector).into_iter()
    }

    pub fn texts(&self, selector: &str) -> Vec<String> {
        self.select(selector).map(Element::text).collect()
    }

    pub fn text(&self, selector: &str) -> String {
        self.texts(selector).join(" | ")
    }

    pub fn attributes(&self, selector: &str, name: &str) -> Vec<String> {
        self.select(selector).filter_map(|element| element.attribute(name)).map(Into::into).collect()
    }

    #[track_caller]
    pub fn link(&self, text: &str) -> String {
        let link = self.select("a").find(|link| link.text() == text);
        link.unwrap_or_else(|| panic!("no link `{text}` in: {}", self.text("main")))
            .attribute("href")
            .unwrap()
            .to_owned()
    }

    pub fn forms(&self) -> impl Iterator<Item = Form> {
        self.select("main form[method=post]").map(Form::of)
    }
}

impl Form {
    fn of(form: &Element) -> Self {
        Self {
            action: form.attribute("action").unwrap().to_owned(),
            fields: form.select("[type=hidden]").into_iter().map(field).collect(),
        }
    }
}

fn field(input: &Element) -> (String, String) {
    (input.attribute("name").unwrap().to_owned(), input.attribute("value").unwrap().to_owned())
}
