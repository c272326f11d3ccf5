"""The page. Only this folder knows Gradio."""
