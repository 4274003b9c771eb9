//! What has been found on the machine.

/// One thing that was found.
pub struct Observation {
    /// A fixed word for what it is about.
    pub topic: &'static str,
    pub text: String,
    /// What to change, if it stands in the way of a good trace.
    pub change: Option<String>,
}

#[derive(Default)]
pub struct Report {
    pub observations: Vec<Observation>,
}

impl Report {
    pub fn found(&mut self, topic: &'static str, text: impl Into<String>) {
        self.observations.push(Observation {
            topic,
            text: text.into(),
            change: None,
        });
    }

    pub fn problem(
        &mut self,
        topic: &'static str,
        text: impl Into<String>,
        change: impl Into<String>,
    ) {
        self.observations.push(Observation {
            topic,
            text: text.into(),
            change: Some(change.into()),
        });
    }

    pub fn changes(&self) -> impl Iterator<Item = &str> {
        let all = self.observations.iter();
        all.filter_map(|observation| observation.change.as_deref())
    }
}
