//! The judges that the user's config names.
