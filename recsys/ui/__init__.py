"""The Streamlit app: it calls the public API and draws what that returns."""
