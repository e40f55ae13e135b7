"""Drive an explorer with the requests that a browser sends, without a browser."""

from fpwb.views.widgets.frame import Frame


def get_frame(explorer):
    explorer.frame = explorer.frame or Frame(explorer)
    return explorer.frame


def send_request(target, action, /, *buffers, **arguments):
    """Send one request to an explorer or a frame, wait for the response, and return the state."""
    frame = target if isinstance(target, Frame) else get_frame(target)
    frame.submit_request({"action": action, "arguments": arguments}, *buffers).result()
    return frame.state


def click_panel(explorer, panel, point, shift=False):
    """Click a point in the panel's data coordinates."""
    x, y = explorer.canvas.axes[panel].transData.transform(point) / explorer.canvas.pixels.shape[1::-1]
    send_request(explorer, "click", position=[x, 1 - y], shift=shift)
    assert not explorer.error


def press_button(explorer, name):
    assert name in (*explorer.buttons, "reset", "use_paper")
    send_request(explorer, "button", name=name)
    assert not explorer.error


def upload_file(target, name, content, upload_id=0):
    return send_request(target, "upload", content, name=name, upload_id=upload_id, size=len(content))


def download_file(explorer, suffix):
    """Return the name and the content of the file that the browser receives."""
    frame, messages = get_frame(explorer), []
    frame.send = lambda message, buffers: messages.append((message["download"], *buffers))
    send_request(explorer, "download", suffix=suffix)
    assert not explorer.error
    return messages[0]


def get_controls(explorer):
    return {control["name"]: control for control in explorer.list_controls()}


def run_code(explorer, **namespace):
    """Execute the explorer's code in `namespace`, and return the resulting variables."""
    exec(explorer.code, namespace)
    return namespace
