//! Gates that decide whether work is done, with evidence for every verdict.
