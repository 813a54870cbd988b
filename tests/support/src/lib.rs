//! A scripted model and scratch environments for the tests of st.
