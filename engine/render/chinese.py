"""Simplified Chinese. In the English, `{}` is kept as it is, and `{*}` is a phrase that is translated in turn."""

PAGE = {
    "Many questions about one picture, and a probability for every answer.": "一张图片，多个问题，每个答案都有概率。",
    "The answers appear here. Try an example, or bring a picture of your own.": "答案会显示在这里。试试示例，或上传自己的图片。",
    "Drop or paste pictures or a video": "拖入或粘贴图片、视频",
    "or click to choose": "也可以点击选择",
    "Choose…": "选择…",
    "Add another…": "再加一张…",
    "Camera": "相机",
    "video": "视频",
    "Remove {}": "移除 {}",
    "Task": "任务",
    "Optional: what you are checking": "可选：你要检查什么",
    "Questions": "问题",
    "A person is visible\nWhich app is open? [Maps | Mail | other: none of these]\n"
    "How cluttered is it? [clean < busy < crammed]": "画面中有人\n打开的是哪个应用？[地图 | 邮件 | 其他：以上都不是]\n"
    "画面有多乱？[整洁 < 较乱 < 很乱]",
    "One to a line. A statement is yes or no, [a | b] is a choice, [low < high] is a score.": (
        "每行一个。陈述句是判断题，[甲 | 乙] 是选择题，[低 < 高] 是评分题。"
    ),
    "Ctrl+Enter asks.": "按 Ctrl+Enter 提问。",
    "Uploads are removed after {} minutes.": "上传的文件 {} 分钟后删除。",
    "Also try the options in other orders (slower)": "同时尝试其他选项顺序（较慢）",
    "Ask": "提问",
    "Exact prompt": "完整提示词",
    "Result as JSON": "JSON 结果",
    "State editor": "状态编辑器",
    "State": "状态",
    "JSON or text, in place of the task. Cite each item once: `<image:1>` or `<video:2>`.": (
        "用 JSON 或文本代替任务。每个文件引用一次：`<image:1>` 或 `<video:2>`。"
    ),
    "Start from the task and pictures": "根据任务和图片生成",
    "As curl and Python": "curl 和 Python 代码",
    "Run either in the folder that holds the pictures. Click a picture's name to save it.": (
        "请在图片所在的文件夹中运行。点击图片名称即可保存。"
    ),
    "Phone screen": "手机屏幕",
    "Checkout": "结账页面",
    "Photo": "照片",
    "Chart": "图表",
}

RESULTS = {
    "yes": "是",
    "no": "否",
    ", ": "，",
    "close call": "难以判断",
    "score {} of {}": "得分 {}，满分 {}",
    "moved {} point between orders": "换序后变动 {} 个百分点",
    "moved {} points between orders": "换序后变动 {} 个百分点",
    "{} more": "另外 {} 项",
    "{} s": "{} 秒",
    "nothing reused": "未使用缓存",
    "reused {}": "已复用 {}",
    "{} picture": "{} 张图片",
    "{} pictures": "{} 张图片",
    "the state": "状态",
    "{} answer": "{} 个答案",
    "{} answers": "{} 个答案",
    "Each further question follows the same grey prefix.": "其余问题都接在同一段灰色前缀之后。",
    "The model saw {} scaled down from {} to {}, so small text may be lost. Crop it, or raise max_image_tokens.": (
        "{} 已从 {} 缩小到 {}，小字可能看不清。请裁剪图片，或调高 max_image_tokens。"
    ),
    "The model saw {} frames of {}, one every {} s, so short events may be missed. "
    "Trim it, or raise max_image_tokens.": "模型看了 {1} 的 {0} 帧，每 {2} 秒一帧，可能漏掉短暂的事件。"
    "请剪短视频，或调高 max_image_tokens。",
    "Could not download {} ({}). The answers come from {}, a small general model, and not from OneJev.": (
        "无法下载 {}（{}）。答案来自小型通用模型 {}，而不是 OneJev。"
    ),
    "{} puts only {} of its probability on the answer labels. "
    "It does not fit this prompt, so its answers may mean nothing.": "{} 只有 {} 的概率落在答案标签上。"
    "它不适合这种提示词，答案可能没有意义。",
    "The state comes from the state editor, so the task was not used. Empty the editor to use it.": (
        "状态来自状态编辑器，因此没有使用任务。清空编辑器即可使用任务。"
    ),
}

SHARING = {
    "Share": "分享",
    "Open JSON…": "打开 JSON…",
    "Copy": "复制",
    "Link": "链接",
    "Delete this link": "删除此链接",
    "Anyone who can open this page and has the link sees the pictures, questions and answers.": (
        "能打开本页面的人，凭此链接即可看到图片、问题和答案。"
    ),
    "To delete it from another browser, keep this private link.": "如需在其他浏览器中删除，请保存这个私密链接。",
    "This address works only on this machine. For others to open it, serve with --share or --host.": (
        "此地址只能在本机打开。要让别人打开，请用 --share 或 --host 启动。"
    ),
    "This machine's disk is temporary, so links end when it is reset. Download the result to keep it.": (
        "这台机器的磁盘是临时的，重置后链接就会失效。如需保留，请下载结果。"
    ),
    "A saved result from {}. Edit anything and ask again.": "这是 {} 给出的已保存结果。可以修改后重新提问。",
    "The link is deleted.": "链接已删除。",
    "There is no such link. It may have been deleted.": "没有这个链接，可能已被删除。",
    "Only whoever made this link can delete it.": "只有链接的创建者才能删除它。",
    "There is no result yet. Press Ask first.": "还没有结果。请先提问。",
    "Nothing was shared: {*}. Existing links still work, and you can download the result instead.": (
        "未能分享：{}。已有链接不受影响，你也可以改为下载结果。"
    ),
    "this server's links would pass their limit of {} MB": "本服务器的链接将超过 {} MB 的上限",
    "the server's disk is full": "服务器磁盘已满",
    "{} is not a result that the page saved. Use the JSON button above the answers to make one.": (
        "{} 不是本页面保存的结果。请用答案上方的 JSON 按钮生成。"
    ),
}

ERRORS = {
    "There is no question. Ask at least one.": "还没有问题。请至少提一个。",
    "Line {} of the questions, {}: {*}": "问题的第 {} 行 {}：{}",
    "{*}. To keep a bracket, | or < as plain text, put a backslash before it.": (
        "{}。如果方括号、| 或 < 只是普通文字，请在前面加反斜杠。"
    ),
    "option {} is empty": "第 {} 个选项是空的",
    "the options have no opening [": "选项缺少左括号 [",
    "the options have no closing ]": "选项缺少右括号 ]",
    "the options must end the line": "选项必须放在行末",
    "use | between choices or < between levels, not both": "选项之间用 |，等级之间用 <，不能混用",
    "the option {} is there twice.": "选项 {} 重复了。",
    "Cannot read {}: {*}.": "无法读取 {}：{}。",
    "it is empty": "文件是空的",
    "it is damaged or cut short ({})": "文件已损坏或不完整（{}）",
    "it is {*}, not {*}": "这是{}，不是{}",
    "it is damaged, or not {*}": "文件已损坏，或者不是{}",
    "a JPEG, PNG, WebP, HEIC, AVIF, GIF, BMP or TIFF picture": " JPEG、PNG、WebP、HEIC、AVIF、GIF、BMP 或 TIFF 图片",
    "an MP4, MOV, WebM or MKV video": " MP4、MOV、WebM 或 MKV 视频",
    "a PDF": " PDF 文件",
    "a web page": "网页",
    "an SVG drawing": " SVG 图形",
    "it is {} pixels, over the limit of {} megapixels": "尺寸为 {}，超过 {} 百万像素的上限",
    "{} is larger than the limit of {} MB.": "{} 超过了 {} MB 的上限。",
    "The request has {} questions; the limit is {}.": "共有 {} 个问题，上限是 {} 个。",
    "The request has {} media items; the limit is {}.": "共有 {} 个图片或视频，上限是 {} 个。",
    "{} is not valid JSON at line {}, column {}: {}.": "{} 不是有效的 JSON，第 {} 行第 {} 列：{}。",
    "The state is not valid JSON at line {}, column {}: {}.": "状态不是有效的 JSON，第 {} 行第 {} 列：{}。",
    "The state never cites {}. Write {} where it belongs.": "状态没有引用 {}。请在合适的位置写上 {}。",
    "Uploads are removed after {} minutes, so {} is gone. Add it again.": "上传的文件 {} 分钟后删除，{} 已不存在。请重新添加。",
    "The server is busy: {} requests are waiting, which is the limit. Try again soon.": (
        "服务器繁忙：排队的请求已达 {} 个的上限。请稍后再试。"
    ),
    "You have {} requests waiting, which is the limit for one visitor.": "你已有 {} 个请求在排队，达到了每位访客的上限。",
    "The server is stopping.": "服务器正在停止。",
    "The server failed on request {}. Its log has the details.": "服务器处理请求 {} 时出错，详情见服务器日志。",
    "Out of memory on {}, even in the smallest batches. Lower max_image_tokens (now {}), send fewer pictures or less "
    "text, or load a smaller model.": "{} 内存不足。请调低 max_image_tokens（当前为 {}），减少图片或文字，或换用更小的模型。",
}

CHINESE = PAGE | RESULTS | SHARING | ERRORS
