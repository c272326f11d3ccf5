"""JevLens inside a Gradio app of your own. Run it with: python examples/app.py"""

import gradio as gr
from jevlens import Engine, ask_block

lens = Engine.load()
with gr.Blocks(title="Returns desk") as demo, gr.Tab("Check a parcel"):
    ask_block(lens, task="Inspect the returned parcel", questions=["The box is damaged", "The label is readable"])
demo.launch()
