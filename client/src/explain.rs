//! Asking what the passes did to a module, and what they declined to do.

use bytes::Bytes;

use crate::input::Input;
use crate::request::{Call, Module};
use crate::{Client, Error, ExplainOptions, Explanation, Location, Options, Report};

impl Client {
    /// Explains a module of text IR, one function after another in text order.
    pub async fn explain(
        &self,
        text: impl Into<Bytes>,
        options: &Options,
        explain: &ExplainOptions,
    ) -> Result<(Vec<Explanation>, Report), Error> {
        let module = Module::Streamed(text.into());
        let answer = self.request(&module, Call::Explain(explain), options).await?;
        Ok((answer.explanations, answer.report))
    }

    /// Explains a file of text or bitcode. File I/O blocks the thread.
    pub async fn explain_file(
        &self,
        from: &Location,
        options: &Options,
        explain: &ExplainOptions,
    ) -> Result<(Vec<Explanation>, Report), Error> {
        let module = Input::open(from).and_then(|input| input.read());
        let module = module.map_err(|error| Error::Read(from.clone(), error))?;
        self.explain(self.as_text(module).await?, options, explain).await
    }
}
