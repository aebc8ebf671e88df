"""The console's pages and JSON API.

Start at `app.py`. A request passes `guard.py` and `sign_in.py`, and gets a `UserView` from `view.py`, which is the only
way to the index and checks each right. `pages.py`, `repair_pages.py` and `api.py` hold the routes.
"""
