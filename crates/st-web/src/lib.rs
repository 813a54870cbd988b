//! The review page of `st`: every run as a graph and a report, each worker, changes side by side, and the inbox.
//!
//! A [`Server`] listens on loopback and answers only requests that carry the token in its
//! [address](Server::url). Every page is rendered here from what [`st_tasks`] reports, and every button is
//! one of its operations, so no rule of the product lives in this crate.
//!
//! ```no_run
//! let server = st_web::Server::bind(st_tasks::Environment::from_process()?, 0)?;
//! println!("{}", server.url());
//! server.serve()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod access;
mod actions;
mod excerpt;
mod highlight;
mod layout;
mod links;
mod live;
mod pages;
mod patch;
mod routes;

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use st_tasks::{Environment, Project};

use crate::links::Links;
use crate::routes::App;

/// Why the page cannot be served.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The port is taken, or not the user's to take.
    #[error("cannot listen on port {port}: {cause}")]
    Listen {
        /// The port.
        port: u16,
        /// The system's reason.
        cause: io::Error,
    },
    /// The system refused something else.
    #[error("cannot serve the page: {0}")]
    Io(#[from] io::Error),
    /// The project cannot be opened.
    #[error(transparent)]
    Project(#[from] st_tasks::Error),
}

/// The page of one project, ready to be served.
#[derive(Debug)]
pub struct Server {
    listener: TcpListener,
    port: u16,
    app: Arc<App>,
}

impl Server {
    /// Listens on `127.0.0.1`, with a new token. Port 0 takes a free one.
    pub fn bind(environment: Environment, port: u16) -> Result<Self, Error> {
        Project::open(environment.clone())?.status()?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        let listener = listener.map_err(|cause| Error::Listen { port, cause })?;
        Ok(Self {
            port: listener.local_addr()?.port(),
            app: Arc::new(App::new(environment, Links::new(access::new_token()?))),
            listener,
        })
    }

    /// The page's address. Whoever has it can merge and approve.
    pub fn url(&self) -> String {
        format!(
            "http://127.0.0.1:{}{}",
            self.port,
            self.app.links.to("/", &[])
        )
    }

    /// Serves for as long as the process lives.
    pub fn serve(self) -> Result<(), Error> {
        self.listener.set_nonblocking(true)?;
        live::follow(self.app.clone());
        std::thread::spawn(highlight::warm_up);
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        runtime.block_on(async {
            let listener = tokio::net::TcpListener::from_std(self.listener)?;
            Ok(axum::serve(listener, routes::router(self.app)).await?)
        })
    }
}
