"""`sweep report`: one HTML file of whatever a results folder holds, which needs no network.

`topics.py` gathers what each study has to show, as the plain data of `parts.py`. `parts.html` has a
macro for each part, and `page.html` puts them in order. The sentences are the terminal's.
"""
