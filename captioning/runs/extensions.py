from captioning.runs.views.runs import render_panel
from webapp.datasets import extensions

extensions.tabs.append(extensions.Tab("Training", "runs:list", order=40))
extensions.panels.append(extensions.Panel(render_panel, order=20))
