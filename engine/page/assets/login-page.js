// The whole of the login page.
import { loggedIn } from "./login.js";

loggedIn(document).then(() => location.reload());
