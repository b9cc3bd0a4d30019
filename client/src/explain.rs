//! Asking what the passes did to a module, and what they declined to do.

use bytes::Bytes;

use crate::input::Input;
use crate::request::{Call, Module};
use crate::{Client, Error, ExplainOptions, Explanation, Format, Location, Options, Report, llvm};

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
        let input = Input::open(from)?;
        if input.format == Format::Bitcode {
            let text = llvm::disassemble(&self.config, input.read()?).await?;
            return self.explain(text, options, explain).await;
        }
        let answer = self.request_about(&input, Call::Explain(explain), options).await?;
        Ok((answer.explanations, answer.report))
    }
}
