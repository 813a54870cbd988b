//! Tasks, workers, the scheduler and the verifier behind st.
